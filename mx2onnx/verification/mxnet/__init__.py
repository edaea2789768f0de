"""All that runs MXNet. Nothing else in the package imports it."""
