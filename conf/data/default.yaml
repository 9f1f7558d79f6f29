# What to read
path: null  # a file, folder, zip or glob; null is the demo corpus of State of the Union passages
text: null  # the column of text, or several to join, as [title,body]; null is the column named text
id: null  # the column that names each row; null is the column named id, else the row's number
date: null  # the column of dates, for trends; null is the column named date, if there is one
group: null  # a column to compare topics by, such as outlet or party
cluster: null  # a column whose rows are not independent, such as the speech that passages come from
format: null  # csv, lines, text, ldac, uci, mm ...; null goes by the file's name and first lines
encoding: null  # such as cp1252; null detects it
quotes: true  # false reads the quotation marks in a CSV or TSV file as ordinary characters
sheet: null  # the sheet of a workbook; null takes the one that has the text column
date_order: null  # dmy, mdy, ymd or ym, where dates such as 01/02/2024 or 200112 could be read two ways
date_origin: null  # excel, stata, sas, spss, r or unix, where dates are bare counts of days or seconds
metadata: null  # a table with a row for each document, joined on file names or on the keys that both hold
vocabulary: null  # the word list of a count file; null looks beside the file
documents_in: null  # rows or columns of a Matrix Market file; null goes by the word list's length

# Which rows
where: null  # keep only the rows that meet a condition, such as "year >= 2000 and party == 'Labour'"
sample: null  # fit a random sample of this many rows, and then score every row
sample_seed: 0  # another number draws another sample

# From text to terms
language: auto  # whose stop words to use: a code such as de, several as [en,fr], auto or none
stop_words: null  # your own stop words: a file with one word or phrase a line, or a list; new (alone) spares new york
keep_words: null  # words exempt from the stop lists and from pruning: a file or a list
phrases: auto  # find key phrases by RAKE; null does so where a stop list applies, and auto also needs 20,000 words
max_phrases: null  # keep only this many of the phrases found, by RAKE score
phrase_list: null  # your own phrases, each kept as one term: a file with one a line, or a list
stem: null  # count the forms of a word as one term, shown by the commonest; null does so in texts of one language
segment: true  # split Chinese, Japanese and Korean into words; false if you have done that yourself
mentions: true  # keep @mentions as terms; false drops them
min_length: 2  # the fewest letters in a word; Chinese, Japanese and Korean words may have one

# Pruning
min_df: auto  # the fewest documents that a term must be in; auto is 2 and null is 5, or fewer in a tiny corpus
max_df: null  # the largest share of documents that a term may be in; null is 0.5, and 1 in a tiny corpus
max_words: 20000  # keep this many of the most widespread terms; null keeps all

# What counts as a document in the fit; scores are always given per input row
deduplicate: false  # fit identical texts once
passage: null  # cut long texts into passages of about this many words, such as 240
pool: null  # join the rows that share this column, or these columns, as [account,date]

cache: true  # keep prepared corpora in the user's cache folder, or in $TOPICTORCH_CACHE
