"""`askwell chat`: a local web page as a second transport under the conversation layer."""
