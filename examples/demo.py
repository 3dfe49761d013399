"""A forest and a small tree on scikit-learn's breast cancer table."""

import hornbeam as hb
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

table = load_breast_cancer(as_frame=True).frame
table["diagnosis"] = table.pop("target").map({0: "malignant", 1: "benign"})
train, test = train_test_split(table, test_size=0.2, random_state=0)

# Missing a malignant tumour costs five times as much as a false alarm.
forest = hb.RandomForestClassifier(costs={("malignant", "benign"): 5}, random_state=0)
forest.fit(train, "diagnosis")
print(forest.summary(), end="\n\n")
print(forest.importance().head().round(2), end="\n\n")
print(f"Test accuracy: {forest.score(test, 'diagnosis'):.1%}", end="\n\n")

print(hb.DecisionTreeClassifier(max_depth=2).fit(train, "diagnosis").to_text())
