"""What the embedding and ood checks share."""
