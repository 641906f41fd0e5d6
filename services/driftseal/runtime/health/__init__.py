"""How an installation is doing: probes and metrics for machines, a diagnosis for people."""
