package resttest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// exchange holds one request, its response writer, and the caller's authentication state.
type exchange struct {
	http.ResponseWriter
	*http.Request
	isInsider bool
	comment   string
}

func (s *Server) newHandler() http.Handler {
	mux := http.NewServeMux()
	for pattern, handle := range map[string]func(exchange){
		"GET time":              s.getTime,
		"GET bug":               s.searchBugs,
		"GET bug/{id}":          s.withBug(func(c exchange, bug *Bug) { writeBugs(c, []*Bug{bug}) }),
		"GET bug/{id}/{part}":   s.getSubresource,
		"POST bug/{id}/comment": s.withBug(s.postComment),
	} {
		mux.HandleFunc(strings.Replace(pattern, " ", " /bugzilla/rest.cgi/", 1), func(w http.ResponseWriter, r *http.Request) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.authenticateRequest(exchange{ResponseWriter: w, Request: r}, handle)
		})
	}
	return mux
}

func (s *Server) authenticateRequest(c exchange, handle func(exchange)) {
	var body struct {
		Key     string `json:"api_key"`
		Comment string
	}
	_ = json.NewDecoder(c.Body).Decode(&body) // A GET request has no body.
	key := cmp.Or(c.FormValue("api_key"), c.FormValue("Bugzilla_api_key"), body.Key)
	c.isInsider, c.comment = key == Key, body.Comment
	switch {
	case !strings.Contains(c.Request.Header.Get("Accept"), "application/json"):
		fmt.Fprint(c.ResponseWriter, "<html><title>Bugzilla::REST::API</title></html>")
	case key != "" && !c.isInsider:
		writeError(c, http.StatusBadRequest, 306, "The API key you specified is invalid.")
	case !c.isInsider && (s.site.RequireLogin || c.Method != http.MethodGet):
		writeError(c, http.StatusUnauthorized, 410, "You must log in before using this part of Bugzilla.")
	default:
		handle(c)
	}
}

func writeJSON[T any](c exchange, status int, value T) {
	c.ResponseWriter.Header().Set("Content-Type", "application/json; charset=UTF-8")
	c.WriteHeader(status)
	_ = json.NewEncoder(c.ResponseWriter).Encode(value) // Fails only if the client has disconnected.
}

func writeError(c exchange, status, code int, message string) {
	writeJSON(c, status, struct {
		Error   bool   `json:"error"`
		Code    int    `json:"code"`
		Message string `json:"message"`
	}{true, code, message})
}

func formatTime(t time.Time) string {
	return t.UTC().Format(time.RFC3339)
}

func (c exchange) canSee(bug *Bug) bool {
	return c.isInsider || len(bug.Groups) == 0
}

func (s *Server) getTime(c exchange) {
	times := map[string]*string{
		"db_time": new(formatTime(s.now())), "web_time": new(formatTime(time.Now().Add(s.site.ClockSkew))), "tz_name": new("UTC"),
	}
	if s.site.UsesSQLite && !c.isInsider {
		times["db_time"] = nil
	}
	writeJSON(c, http.StatusOK, times)
}

// searchBugs ignores unknown parameters, and an offset without a limit.
func (s *Server) searchBugs(c exchange) {
	since, _ := time.Parse(time.RFC3339, c.FormValue("last_change_time"))
	since = s.toStoredTime(since)
	var bugs []*Bug
	for _, id := range slices.Sorted(maps.Keys(s.bugs)) {
		bug := s.bugs[id]
		if bug.Closed && c.FormValue("resolution") == "---" {
			continue
		}
		if c.canSee(bug) && !bug.Updated.Before(since) && strings.EqualFold(cmp.Or(c.FormValue("product"), bug.Product), bug.Product) {
			bugs = append(bugs, bug)
		}
	}
	if strings.HasPrefix(c.FormValue("order"), "changeddate") {
		slices.SortStableFunc(bugs, func(a, b *Bug) int { return cmp.Compare(a.Updated.Unix(), b.Updated.Unix()) })
	}
	if limit, _ := strconv.Atoi(c.FormValue("limit")); limit > 0 {
		offset, _ := strconv.Atoi(c.FormValue("offset"))
		bugs = bugs[min(offset, len(bugs)):min(offset+limit, len(bugs))]
	}
	writeBugs(c, bugs[:min(len(bugs), cmp.Or(s.site.MaxResults, 10_000))])
}

func writeBugs(c exchange, bugs []*Bug) {
	type wireBug struct {
		ID        int      `json:"id"`
		Summary   string   `json:"summary"`
		Creator   string   `json:"creator"`
		Product   string   `json:"product"`
		Component string   `json:"component"`
		Version   string   `json:"version"`
		Target    string   `json:"cf_gcctarget"`
		Failing   string   `json:"cf_known_to_fail"`
		Keywords  []string `json:"keywords"`
		Groups    []string `json:"groups"`
		Open      bool     `json:"is_open"`
		Created   string   `json:"creation_time"`
		Updated   string   `json:"last_change_time"`
	}
	list := []wireBug{}
	for _, b := range bugs {
		list = append(list, wireBug{
			b.ID, b.Summary, b.Creator, b.Product, b.Component, b.Version, b.Target, b.KnownToFail,
			append([]string{}, b.Keywords...), append([]string{}, b.Groups...), !b.Closed, formatTime(b.Created), formatTime(b.Updated),
		})
	}
	writeJSON(c, http.StatusOK, map[string][]wireBug{"bugs": list})
}

func (s *Server) withBug(handle func(exchange, *Bug)) func(exchange) {
	return func(c exchange) {
		id, _ := strconv.Atoi(c.PathValue("id"))
		switch bug := s.bugs[id]; {
		case bug == nil:
			writeError(c, http.StatusNotFound, 101, fmt.Sprintf("Bug #%d does not exist.", id))
		case !c.canSee(bug):
			writeError(c, http.StatusUnauthorized, 102, fmt.Sprintf("You are not authorized to access bug #%d.", id))
		default:
			handle(c, bug)
		}
	}
}

// getSubresource routes "bug/N/comment", "bug/N/attachment" and "bug/attachment/N".
func (s *Server) getSubresource(c exchange) {
	switch {
	case c.PathValue("id") == "attachment":
		s.getAttachment(c)
	case c.PathValue("part") == "attachment":
		s.withBug(listAttachments)(c)
	default:
		s.withBug(listComments)(c)
	}
}

func listComments(c exchange, bug *Bug) {
	type wireComment struct {
		ID         int64  `json:"id"`
		Count      int    `json:"count"`
		Text       string `json:"text"`
		Creator    string `json:"creator"`
		Created    string `json:"creation_time"`
		Private    bool   `json:"is_private"`
		Attachment *int64 `json:"attachment_id"`
	}
	list := []wireComment{}
	for count, comment := range bug.Comments {
		wire := wireComment{comment.ID, count, comment.Text, comment.Author, formatTime(comment.Created), comment.Private, nil}
		if comment.Attachment != nil {
			wire.Attachment = &comment.ID
			wire.Text = fmt.Sprintf("Created attachment %d\n%s\n\n%s", comment.ID, comment.Attachment.Name, comment.Text)
		}
		if c.isInsider || !comment.Private {
			list = append(list, wire)
		}
	}
	writeJSON(c, http.StatusOK, map[string]map[int]map[string][]wireComment{"bugs": {bug.ID: {"comments": list}}, "comments": {}})
}

type wireAttachment struct {
	ID       int64  `json:"id"`
	Name     string `json:"file_name"`
	Size     int    `json:"size"`
	Private  int    `json:"is_private"`
	Obsolete int    `json:"is_obsolete"`
	Data     []byte `json:"data,omitempty"`
}

func (c exchange) listVisibleAttachments(bug *Bug) []wireAttachment {
	list, number := []wireAttachment{}, map[bool]int{true: 1}
	for _, comment := range bug.Comments {
		if a := comment.Attachment; a != nil && c.canSee(bug) && (c.isInsider || !a.Private) {
			wire := wireAttachment{comment.ID, a.Name, len(a.Data), number[a.Private], number[a.Obsolete], a.Data}
			if c.FormValue("exclude_fields") == "data" {
				wire.Data = nil
			}
			list = append(list, wire)
		}
	}
	return list
}

func listAttachments(c exchange, bug *Bug) {
	writeJSON(c, http.StatusOK, map[string]map[int][]wireAttachment{"bugs": {bug.ID: c.listVisibleAttachments(bug)}, "attachments": {}})
}

func (s *Server) getAttachment(c exchange) {
	found := map[int64]wireAttachment{}
	for _, bug := range s.bugs {
		for _, attachment := range c.listVisibleAttachments(bug) {
			if strconv.FormatInt(attachment.ID, 10) == c.PathValue("part") {
				found[attachment.ID] = attachment
			}
		}
	}
	writeJSON(c, http.StatusOK, map[string]map[int64]wireAttachment{"attachments": found, "bugs": {}})
}

// postComment changes the text as a site on MySQL does.
func (s *Server) postComment(c exchange, bug *Bug) {
	if utf8.RuneCountInString(c.comment) > 65_535 {
		writeError(c, http.StatusBadRequest, 114, "Comments cannot be longer than 65535 characters.")
		return
	}
	var stored strings.Builder
	for _, r := range strings.TrimRight(c.comment, " \t\r\n") {
		if r > 0xFFFF {
			fmt.Fprintf(&stored, "\uFDD0[%U]\uFDD1", r)
		} else if r != '\r' {
			stored.WriteRune(r)
		}
	}
	writeJSON(c, http.StatusCreated, map[string]int64{"id": s.addComment(bug, Comment{Author: Login, Text: stored.String()})})
}
