"""The base classes of LanceDataset, one for each job. Their methods hand the work to `_ops`."""
