"""The calls of the contract. Each converts its request, calls the service and converts back."""
