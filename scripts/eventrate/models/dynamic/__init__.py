"""The moving rate: a latent Gaussian model of counts. docs/method.md gives its equations."""
