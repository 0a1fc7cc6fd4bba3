package similarity

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func newDocument(id, title, report string) Document {
	var b Builder
	b.AddName(id)
	b.AddTitle(title)
	b.AddReport(report)
	b.AddReferences(id, report)
	return Document{ID: id, Visibility: Public, Terms: b.Build()}
}

// The model is a map from each document's number to its words.
func TestIndexAgreesWithModel(t *testing.T) {
	vocabulary := []string{"fsin", "bitcast", "spill", "amdgpu", "hoist", "vsetvli", "legalizer"}
	rapid.Check(t, func(t *rapid.T) {
		index, model := NewMemoryIndex(), map[int][]string{}
		for range rapid.IntRange(1, 120).Draw(t, "operation count") {
			words := rapid.SliceOfN(rapid.SampledFrom(vocabulary), 0, 4).Draw(t, "words")
			document := newDocument("id", "", fmt.Sprint(words))
			number := rapid.IntRange(0, max(index.Count()-1, 0)).Draw(t, "number")
			var err error
			switch operation := rapid.IntRange(0, 4).Draw(t, "operation"); {
			case operation < 3 || index.Count() == 0:
				number, err = index.Add(document)
			case operation == 3:
				err = index.Replace(number, document)
			default:
				words, err = nil, index.Delete(number)
			}
			if err != nil {
				t.Fatal(err)
			}
			model[number] = words
		}
		for _, word := range vocabulary {
			for number, score := range index.Search(ParseQuery(word)) {
				if expected := slices.Contains(model[number], word); score > 0 != expected {
					t.Fatalf("document %d has the words %q, and the score %v for %q", number, model[number], score, word)
				}
			}
		}
	})
}

func TestSegmentsBeyondTheMaximumSizeAreSearchedAndDeleted(t *testing.T) {
	index := NewMemoryIndex()
	for number := range maxSegmentSize + 21 {
		if _, err := index.Add(Document{Terms: Terms{newPosting(hashWord(fmt.Sprint(number)), 0, searchField)}}); err != nil {
			t.Fatal(err)
		}
	}
	for _, number := range []int{0, maxSegmentSize - 1, maxSegmentSize, maxSegmentSize + 20} {
		query := ParseQuery(fmt.Sprint(number))
		if index.Search(query)[number] == 0 {
			t.Errorf("document %d was not found", number)
		}
		if err := index.Delete(number); err != nil || slices.Max(index.Search(query)) > 0 {
			t.Errorf("document %d was found after its deletion (error %v)", number, err)
		}
	}
}

func FuzzReportFindsItself(f *testing.F) {
	f.Add("llc crash", sineReport)
	f.Add("İß _ é_A", "#\n#1\n0x\nframe \nPR1234 Assertion \xff")
	f.Fuzz(func(t *testing.T, title, report string) {
		index, document := NewMemoryIndex(), newDocument("bug-1", title, report)
		if _, err := index.Add(document); err != nil {
			t.Fatal(err)
		}
		if scores := index.Search(ParseQuery(report, "bug-1")); scores[0] != ExactScore {
			t.Errorf("the score for the id is %v", scores[0])
		}
		if matches, err := FindSimilar(document, 3, index); err != nil || len(matches) > 0 {
			t.Errorf("the only document is similar to %v (error %v)", matches, err)
		}
	})
}
