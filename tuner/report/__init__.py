"""The score, the verdict and the page that shows them."""
