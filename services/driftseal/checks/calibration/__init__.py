"""What a reference's own windows show. Real rows come in runs, so windows differ beyond chance.

Every check calibrates alike. It measures each ordinary window against the rest (`history`), asks
whether they vary more than chance allows (`variation`), and if so fits a tail to the measures.
A test that is cheap is measured on many windows, and its tails give p-values (`fitting`, `limits`).
A costly one is measured on a few, and its tail gives one least effect (`variation`).
"""
