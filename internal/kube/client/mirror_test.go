package client

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/irsad/irsad/internal/kube"
)

func TestMirrorListsAgainAfterAFailure(t *testing.T) {
	var lists atomic.Int32
	client := tenantClient(t, "", func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Query().Has("watch"):
			fmt.Fprint(w, `{"type":"ADDED","object":{"metadata":{"name":"watched"}}}`)
		case lists.Add(1) == 1:
			w.WriteHeader(http.StatusInternalServerError)
		default:
			fmt.Fprint(w, `{"items":[{"metadata":{"name":"listed"}}]}`)
		}
	})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var reports []error
	mirror := &Mirror[bool]{
		Collection: Collection{Resource: "configmaps"},
		Keep:       func(*Summary) (bool, bool) { return true, true },
		OnWatch:    func(err error) { reports = append(reports, err) },
		Touched: func(name kube.ObjectName) {
			if name.Name == "watched" {
				cancel()
			}
		},
	}
	mirror.Run(ctx, client)

	if len(reports) != 2 || reports[0] == nil || reports[1] != nil {
		t.Errorf("want a failure and then a watch, got %v", reports)
	}
	if mirror.Len() != 2 || mirror.IsCurrent() {
		t.Errorf("got %d values, and IsCurrent is %t", mirror.Len(), mirror.IsCurrent())
	}
}
