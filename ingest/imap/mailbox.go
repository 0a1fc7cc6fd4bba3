package imap

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/emersion/go-imap/v2"
)

// sliceSize is the number of UIDs in each of public-inbox's NEWSGROUP.0, .1, and so on.
const sliceSize = 50_000

// mailbox is an ordinary mailbox, or a public-inbox list that is split into slices.
type mailbox struct {
	name     string
	isSliced bool
}

// locateMailbox detects public-inbox by UIDVALIDITY 0 on the list's name, which is invalid for an ordinary mailbox. The name
// of a slice selects its whole list, since a full slice receives no more mail.
func (s *session) locateMailbox(name string) (mailbox, error) {
	data, err := s.examineMailbox(name)
	if _, refused := errors.AsType[*imap.Error](err); refused {
		return mailbox{}, fmt.Errorf("%w; set mailbox to a folder's name as a mail program shows it", err)
	} else if err != nil {
		return mailbox{}, err
	}
	if list, ok := strings.CutSuffix(strings.TrimRight(name, "0123456789"), "."); ok {
		if listData, err := s.examineMailbox(list); err == nil && listData.UIDValidity == 0 {
			return mailbox{name: list, isSliced: true}, nil
		}
	}
	return mailbox{name: name, isSliced: data.UIDValidity == 0}, nil
}

// findSlice returns the name of the mailbox or slice that contains uid, and the highest UID that it can contain.
func (m mailbox) findSlice(uid uint32) (name string, maxUID uint32) {
	if !m.isSliced {
		return m.name, math.MaxUint32
	}
	slice := (max(uid, 1) - 1) / sliceSize
	return m.name + "." + strconv.FormatUint(uint64(slice), 10), (slice + 1) * sliceSize
}
