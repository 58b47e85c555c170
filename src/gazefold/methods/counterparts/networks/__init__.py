"""One network per module. Each maps windows × steps × channels to two logits per window."""
