"""What is learned from y: the tasks, their training sets, their folds and their metrics."""
