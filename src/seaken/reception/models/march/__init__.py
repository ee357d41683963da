"""`march`: one recurrent pass over a tree rooted at the receiver predicts the whole map."""
