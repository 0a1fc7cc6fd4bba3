// Package similarity is the inverted index behind both search and related cases.
//
// A [Builder] reduces a report to its [Terms]: hashed words, normalized crash messages and stack frames, each tagged
// with the fields in which it occurs. An [Index] stores them in two key-value tables, which are bbolt buckets or maps.
// [Index.Search] ranks the documents for a pasted text, and [FindSimilar] ranks them for another document. Both weigh a
// term by its inverse document frequency (IDF). The index holds no text other than each document's id.
//
// A search library would keep files of its own, and could not commit in the transaction that stores or deletes the case.
package similarity
