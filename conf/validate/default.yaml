refits: null  # how often the topics are fitted afresh to half of the documents; null suits the corpus; 0 fits nothing
codes: null  # a column of your own codes to compare the topics with; some rows may be blank
compare: []  # further runs to mix into the coding page, such as [runs/lda10,runs/nmf20]
word_tasks: 80  # on the coding page, at most
document_tasks: 24  # likewise
answers: []  # the files that your coders saved, or a folder of them, such as [ann.json,bo.json]
