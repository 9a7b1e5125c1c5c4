"""The data of each family of models, drawn or given, as landscapes for the engine."""
