"""What is handed to a reader: the HTML report, and the regression table of a paper."""
