"""Several embeddings of each response, each judged by the embedding and ood checks."""
