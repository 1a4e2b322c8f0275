"""One run on a Dask cluster: workers keep shares of the data, and the driver adds their results."""
