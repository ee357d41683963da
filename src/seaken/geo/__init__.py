"""The grid, geodesy, the coastline and the station."""
