formula: null  # what the topics may depend on, such as "treatment + age" or "outlet + bs(date, df=5)"
reference: {}  # the level that a category's others are compared with, as in effects.reference.party=Labour
merge: []  # topics to add up and test as one too, such as [[3,7]]
refits: null  # how often the topics are fitted again, for the intervals; null suits the corpus; 0 takes them as given
correction: holm  # for testing every topic: holm, bh (the false discovery rate) or none
vary: []  # repeat the estimates under other choices: any of [k,method,text,split]
