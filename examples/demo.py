"""Both cores on real data that ships with scikit-learn. Run it with `make demo`."""

from pathlib import Path

from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

import leibler as lb

OUTPUT = Path("demo-output")
OUTPUT.mkdir(exist_ok=True)

wines = load_wine(as_frame=True).frame.rename(columns={"target": "cultivar"})
learned = lb.learn(wines)
print(f"From {len(wines)} wines: {learned}, with an entropy of {lb.entropy(learned):.2f} nats.")
posterior = lb.marginals(learned, {"alcohol": 13.5, "flavanoids": 1.0}, "cultivar")
print(f"The cultivar of a strong wine with few flavanoids: {posterior['cultivar']}")

naive = lb.fit(
    lb.Dag(wines.columns, [("cultivar", name) for name in wines.columns if name != "cultivar"]),
    wines,
)
found = lb.write_report(
    learned, naive, OUTPUT / "report.html", names=("the learned network", "naive Bayes")
)
print(
    f"\nWhat naive Bayes loses beside it:\n{found.summary()}\n"
    f"The report is {OUTPUT / 'report.html'}."
)

train, test, labels, answers = train_test_split(
    *load_breast_cancer(return_X_y=True, as_frame=True), random_state=0
)
classifier = lb.GPClassifier().fit(train, labels)
loss = log_loss(answers, classifier.predict_proba(test))
accuracy = classifier.score(test, answers)
print(
    f"\nBreast cancer, on {len(test)} held-out rows: accuracy {accuracy:.3f}, log loss {loss:.3f}."
)
print(f"The most relevant features: {', '.join(classifier.feature_relevance_.nlargest(3).index)}.")
