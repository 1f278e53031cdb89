"""The coverage atlas: default 95% intervals, through the public interface."""
