"""Recommendation ITU-R P.2001-4 at VHF, for many paths and time percentages at once.

Equations and constants follow the public reference program, Py2001 (Ivica Stevanovic, OFCOM, and
Adrien Demarez; github.com/eeveetza/Py2001). Numbers in brackets are the Recommendation's equations.

Per-path values are shaped (paths, 1), so that they broadcast against profiles (paths, points)
and against time percentages (paths or 1, percentages). `f` is the frequency in GHz, 0.03 to 0.3.
"""
