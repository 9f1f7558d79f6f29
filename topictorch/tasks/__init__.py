"""What the command line can do. A task is the module of its name, with a function `run(job)`."""

TASKS = {
    "fit": "fit one model, and write its tables and report",
    "study": "compare the methods over a range of k, and recommend a number of topics",
    "effects": "estimate how a finished run's topics depend on the documents' other columns",
    "validate": "check that a finished run's topics recur, match your codes, and make sense to coders",
    "prepare": "show the vocabulary, duplicates and boilerplate, and suggest stop words",
    "apply": "score new text with a finished run's model",
    "report": "write a run's report, figures and tables again, after you edit labels.csv",
    "replicate": "fit an unpacked replication archive again, and compare the tables with its own",
}
