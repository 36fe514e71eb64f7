"""Code for the peers' own Python environment, which has the wheels that Python 3.15 lacks.

Nothing here may import `recognizer`. To add a peer, add its package to `requirements.txt`, write a module of plain
functions here, and call them through `benchmarks.peer_process.PeerJob`.
"""
