// Package web serves a job's metrics, health, status page and predictions.
package web

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/monitor"
)

// Server is a running HTTP server.
type Server struct {
	http *http.Server
	addr string
	done chan struct{}
}

// Start binds cfg.Listen, whose port may be 0, and serves until Close.
func Start(cfg config.HTTP, m *monitor.Monitor, log *slog.Logger) (*Server, error) {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if problem := m.Status().Problem; problem != "" {
			http.Error(w, problem, http.StatusServiceUnavailable)
		}
	})
	listener, err := net.Listen("tcp", cfg.Listen)
	if err != nil {
		return nil, fmt.Errorf("http.listen: %w", err)
	}
	s := &Server{addr: listener.Addr().String(), done: make(chan struct{}), http: &http.Server{Handler: mux}}
	go func() {
		defer close(s.done)
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the HTTP server stopped", "error", err)
		}
	}()
	return s, nil
}

// Addr returns the host and port that the server is bound to.
func (s *Server) Addr() string { return s.addr }

// Close gives requests in flight a few seconds to finish, and then cuts them off.
func (s *Server) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		s.http.Close()
	}
	<-s.done
}
