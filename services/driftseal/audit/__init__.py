"""The auditor's tools. Only pruning and the export of a bundle need a private key."""
