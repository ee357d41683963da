"""The method of "Attention-Aware Graph Neural Network Modeling for AIS Reception Area Prediction".

Each cell and hour is one graph (`cones.py`), classified by `sage_jk.py`, `gcn.py` or `gat.py`.
Section, equation, algorithm and table numbers in this package refer to that paper.
"""
