"""Each module reads as the stages of one method, in order."""
