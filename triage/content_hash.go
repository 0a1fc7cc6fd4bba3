package triage

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"strconv"

	"github.com/backend-triage/triagebot/ingest"
)

// hashContent hashes the parts of a thread on which a verdict depends. The result is stored, so it covers values only.
func hashContent(thread *ingest.Thread) string {
	hash := sha256.New()
	// The buffer avoids a copy of each text on the heap. Writing to a hash never fails.
	buffer := bufio.NewWriter(hash)
	write := func(texts ...string) {
		for _, text := range texts {
			_, _ = buffer.Write(append(strconv.AppendInt(buffer.AvailableBuffer(), int64(len(text)), 10), ':'))
			_, _ = buffer.WriteString(text)
		}
	}
	write(thread.Title)
	for i := range thread.Messages {
		message := &thread.Messages[i]
		fields := &message.Fields
		write("message", message.Subject, message.Author.Address, message.Text, message.Quoted)
		write(fields.Product, fields.Component, fields.Version, fields.Target, fields.Host)
		write(fields.Keywords...)
		write(fields.KnownToFail...)
		for _, file := range message.Attachments {
			write("attachment", file.Name, file.Content, file.Command, file.Version)
		}
		for _, patch := range message.Patches {
			for _, change := range patch.Changes {
				write("change", change.Path, change.Diff)
			}
		}
	}
	_ = buffer.Flush()
	return hex.EncodeToString(hash.Sum(nil)[:16])
}
