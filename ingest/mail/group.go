package mail

import "strings"

// threadGrouper groups messages into threads by their headers. Messages are numbered in insertion order, which does not
// affect the result.
type threadGrouper struct {
	// parents is a union-find forest in which a root is its thread's first message.
	parents []int
	// messageByKey maps each message ID or tracker key to the first message that referenced it.
	messageByKey map[string]int
	patches      []patchMail
}

func (g *threadGrouper) addMessage(h *header) {
	number := len(g.parents)
	g.parents = append(g.parents, number)
	m := h.parseThreadFields()
	g.linkKey(number, m.ID)
	for _, id := range m.References {
		g.linkKey(number, id)
	}
	if key := parseTrackerKey(parseSubject(m.Subject)); key != "" {
		// Bug numbers are unique only per sender domain. GitHub's repositories share a domain, so their mail is grouped
		// by References only.
		if _, domain, _ := strings.Cut(parseAddress(h.from).Address, "@"); domain != "github.com" {
			g.linkKey(number, domain+" "+key)
		}
	} else if m.Series.Version > 0 {
		m = h.parseEnvelope()
		g.patches = append(g.patches, newPatchMail(number, &m))
	}
}

func (g *threadGrouper) linkKey(number int, key string) {
	if key == "" {
		return
	}
	if owner, ok := g.messageByKey[key]; ok {
		g.mergeThreads(number, owner)
		return
	}
	if g.messageByKey == nil {
		g.messageByKey = map[string]int{}
	}
	g.messageByKey[strings.Clone(key)] = number
}

func (g *threadGrouper) findRoot(number int) int {
	for g.parents[number] != number {
		g.parents[number] = g.parents[g.parents[number]]
		number = g.parents[number]
	}
	return number
}

func (g *threadGrouper) mergeThreads(a, b int) {
	a, b = g.findRoot(a), g.findRoot(b)
	g.parents[max(a, b)] = min(a, b)
}

// member is a message of a case.
type member struct {
	// thread distinguishes the mail threads of a series that was sent several times.
	number, thread int
	superseded     bool
}

// buildGroups returns the members of each case. No message may be added afterwards.
func (g *threadGrouper) buildGroups() (groups [][]member) {
	g.joinUnthreadedSeries()
	for i := range g.patches {
		g.patches[i].thread = g.findRoot(g.patches[i].number)
	}
	superseded := findSuperseded(g.patches)
	threads := make([]int, len(g.parents))
	for number := range threads {
		threads[number] = g.findRoot(number)
	}
	g.joinVersions()
	position := map[int]int{}
	for number, thread := range threads {
		root := g.findRoot(number)
		if root == number {
			position[root] = len(groups)
			groups = append(groups, nil)
		}
		groups[position[root]] = append(groups[position[root]], member{number, thread, superseded[number]})
	}
	return groups
}
