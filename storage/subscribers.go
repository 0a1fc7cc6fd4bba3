package storage

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/hex"
	"strings"
	"time"
)

const subscribers table[Subscriber] = "subscribers"

// Subscriber is one address that gets a project's digests.
type Subscriber struct {
	Project string `json:"project"`
	Address string `json:"address"`
	// Token is the secret in the address's unsubscribe link.
	Token        string `json:"token"`
	Unsubscribed bool   `json:"unsubscribed,omitempty"`
	// Feeds has an entry for each set of targets.
	Feeds map[string]*Feed `json:"feeds"`
}

// Feed is the history of one weekly mail.
type Feed struct {
	// Started is when the feed was first seen in the settings.
	Started time.Time `json:"started"`
	// Weeks are the most recently processed weeks.
	Weeks []Week `json:"weeks,omitempty"`
}

// Week is the delivery record of one week's mail.
type Week struct {
	Due time.Time `json:"due"`
	// Written is the end of the time that the mail covers.
	Written time.Time     `json:"written"`
	State   DeliveryState `json:"fate"`
	// Problem is the error of the last delivery attempt, which was made at AttemptedAt.
	Problem     string    `json:"problem,omitempty"`
	AttemptedAt time.Time `json:"attempted_at,omitzero"`
	// Mail and the ids in Cases are kept while the delivery may be retried.
	Mail  *Envelope `json:"mail,omitempty"`
	Cases []string  `json:"cases,omitempty"`
}

// DeliveryState is the delivery state of a week's mail.
type DeliveryState string

// The delivery states. A mail is DeliveryInDoubt from just before it is submitted until the server's response is stored.
const (
	DeliveryEmpty    DeliveryState = "empty"
	DeliveryDeferred DeliveryState = "deferred"
	DeliveryRejected DeliveryState = "refused"
	DeliveryInDoubt  DeliveryState = "in doubt"
	DeliverySent     DeliveryState = "sent"
)

func buildSubscriberKey(project, address string) []byte {
	return hashKey(project + "\x00" + strings.ToLower(address))
}

// Subscriber returns an address's record, or a new one with a fresh token.
func (tx *Tx) Subscriber(project, address string) (*Subscriber, error) {
	key := buildSubscriberKey(project, address)
	found, err := subscribers.get(tx, key)
	if found == nil {
		token := hex.EncodeToString(key) + "." + rand.Text()
		found = &Subscriber{Project: project, Address: address, Token: token, Feeds: map[string]*Feed{}}
	}
	return found, err
}

// FindSubscriberByToken returns the record that a token was made for, or nil.
func (tx *Tx) FindSubscriberByToken(token string) (*Subscriber, error) {
	hexKey, _, _ := strings.Cut(token, ".")
	key, _ := hex.DecodeString(hexKey) // an invalid key matches no record
	found, err := subscribers.get(tx, key)
	if found == nil || subtle.ConstantTimeCompare([]byte(found.Token), []byte(token)) != 1 {
		return nil, err
	}
	return found, nil
}

// PutSubscriber stores an address's record.
func (tx *Tx) PutSubscriber(s *Subscriber) error {
	return subscribers.put(tx, buildSubscriberKey(s.Project, s.Address), s)
}
