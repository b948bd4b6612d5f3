"""Everything that prediction needs and nothing else. Models carry a copy, so imports here are relative."""
