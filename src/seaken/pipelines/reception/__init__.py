"""Reception labeling, training, evaluation and mapping pipelines."""
