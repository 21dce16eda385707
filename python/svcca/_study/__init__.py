"""What is known of the sets, and what their scores say of it: the facts behind every output."""
