package daemon

import (
	"net/http"
	"strconv"
)

// countRequests does promhttp's job without looking up a label for each good answer.
func (m *metrics) countRequests(next http.Handler) http.Handler {
	good := m.requests.WithLabelValues("200")
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := &statusWriter{ResponseWriter: w, status: http.StatusOK}
		next.ServeHTTP(answer, r)
		if answer.status == http.StatusOK {
			good.Inc()
		} else {
			m.requests.WithLabelValues(strconv.Itoa(answer.status)).Inc()
		}
	})
}

type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}
