"""A server that speaks TF Serving's protocol and needs no set-up. It knows nothing about growth."""
