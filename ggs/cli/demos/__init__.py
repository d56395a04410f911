"""The parts of ``ggs demo``, one module each."""
