"""What a policy collects, in words."""

from driftseal.rows.layout import Layout


def not_collected(wanted: Layout, collected: Layout) -> list[str]:
    """The names of all that is wanted, and not collected."""
    names = [name for name in wanted.numeric if name not in collected.numeric]
    names += [name for name in wanted.categorical if name not in collected.categorical]
    names += [name for name in wanted.embeddings if name not in collected.embeddings]
    if wanted.output and not collected.output:
        names.append("the outputs")
    if wanted.topk and not collected.topk:
        names.append("the token probabilities")
    if wanted.embedding and not collected.embedding:
        names.append("the embeddings")
    return names
