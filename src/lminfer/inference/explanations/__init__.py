"""The steps that explanations share. They put a result's numbers into words, and work none out again."""
