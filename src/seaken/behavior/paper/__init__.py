"""Networks of "Ship behavior pattern recognition method based on hybrid graph neural networks".

Every network is constructed from the input feature count and `Settings`. Section and equation
numbers in this package refer to that paper.
"""
