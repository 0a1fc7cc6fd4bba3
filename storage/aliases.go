package storage

const aliases table[string] = "aliases"

// ResolveAlias returns the case id to which the alias name leads, or name itself if it is not an alias.
func (tx *Tx) ResolveAlias(name string) (string, error) {
	for {
		id, err := aliases.get(tx, hashKey(name))
		if id == nil {
			return name, err
		}
		name = *id
	}
}

// PutAlias makes name, and therefore every alias of name, resolve to the case id.
func (tx *Tx) PutAlias(name, id string) error {
	// Pointing only to the end of a chain prevents cycles.
	id, err := tx.ResolveAlias(id)
	if err != nil || id == name {
		return err
	}
	return aliases.put(tx, hashKey(name), &id)
}

// DeleteAlias removes the alias name, if there is one.
func (tx *Tx) DeleteAlias(name string) error { return aliases.getBucket(tx).Delete(hashKey(name)) }
