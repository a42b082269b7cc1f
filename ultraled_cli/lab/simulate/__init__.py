"""Night scenes and sensors whose truth is known."""
