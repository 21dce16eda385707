"""How alike are two neural representations? SVCCA and its neighbours, fast."""
