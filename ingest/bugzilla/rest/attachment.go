package rest

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"

	"github.com/backend-triage/triagebot/ingest"
	"github.com/backend-triage/triagebot/ingest/remote"
	"github.com/backend-triage/triagebot/ingest/text"
	"github.com/backend-triage/triagebot/ingest/unpack"
)

// The download limits for one bug. Bugzilla's default upload limit is 1,000 KB a file.
const (
	maxAttachments     = 50
	maxAttachmentBytes = 32 << 20
)

type wireAttachment struct {
	ID       int
	Size     int64
	Name     string   `json:"file_name"`
	Type     string   `json:"content_type"`
	Private  wireBool `json:"is_private"`
	Obsolete wireBool `json:"is_obsolete"`
	Data     []byte
}

// fetchAttachmentList lists a bug's attachments without their data, which Bugzilla includes by default.
func (c *Client) fetchAttachmentList(ctx context.Context, number int) ([]wireAttachment, error) {
	query := url.Values{"exclude_fields": {"data"}}
	result, err := getJSON[struct{ Bugs map[int][]wireAttachment }](ctx, c, formatBugPath(number)+"/attachment", query)
	return result.Bugs[number], err
}

// downloadAttachments downloads each attachment into the message at messageIndexes[attachment.ID], which defaults to the first.
func (c *Client) downloadAttachments(
	ctx context.Context, messages []ingest.Message, messageIndexes map[int]int, attachments []wireAttachment,
) error {
	var unpacker unpack.Unpacker
	fileCount, totalBytes := 0, int64(0)
	for _, attachment := range attachments {
		index := messageIndexes[attachment.ID]
		if bool(attachment.Private || attachment.Obsolete) || index < 0 || text.HasPrefix(attachment.Type, "image/", "video/") {
			continue
		}
		name := text.CollapseSpace(text.Normalize(attachment.Name))
		if fileCount == maxAttachments || totalBytes+attachment.Size > maxAttachmentBytes {
			messages[index].AddUnread(name, ingest.LimitExceeded,
				fmt.Errorf("exceeds the limit of %d files or %d bytes per bug", maxAttachments, maxAttachmentBytes))
			continue
		}
		fileCount, totalBytes = fileCount+1, totalBytes+attachment.Size
		path := "bug/attachment/" + strconv.Itoa(attachment.ID)
		result, err := getJSON[struct{ Attachments map[int]wireAttachment }](ctx, c, path, url.Values{})
		if class, _ := remote.Classify(err); err != nil && class != remote.Permanent {
			return err
		}
		// The attachment may have become private since it was listed.
		if file, ok := result.Attachments[attachment.ID]; ok && !bool(file.Private) {
			unpacker.Add(&messages[index], name, file.Data)
		} else if err != nil {
			messages[index].AddUnread(name, ingest.ReadFailed, errors.New("the server refused the download"))
		}
	}
	return nil
}
