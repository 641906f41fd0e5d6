"""Explains findings that were already made, so nothing here spends alpha.

`explainer` is the way in. For a feature that drifted, `symptom` finds the values that became more
common, `search` the slice that has them, `onset` the minute at which they began, and `impact` how
far they move the outputs, by the `surrogate` of the model that `learning` fits to the baseline.
"""
