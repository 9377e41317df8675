data: {"label": ["y"], "features": ["a", "b", "c", "d"]}
mkl: {"loss": "squared", "lambda": 0.05}
kernels:
  - {"name": "a", "type": "gaussian", "columns": ["a"], "bandwidth": 1.0}
  - {"name": "b", "type": "gaussian", "columns": ["b"], "bandwidth": 1.0, "requires": ["a"]}
  - {"name": "c", "type": "linear", "columns": ["c"]}
  - {"name": "d", "type": "laplacian", "columns": ["d"], "bandwidth": 3.0, "requires": ["c"]}
  - {"name": "ab", "type": "polynomial", "columns": ["a", "b"], "degree": 2, "requires": ["b"]}
  - {"name": "cd", "type": "gaussian", "columns": ["c", "d"], "bandwidth": 2.0, "requires": ["d"]}
