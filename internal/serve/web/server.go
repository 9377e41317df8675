// Package web serves a job's metrics, health, status page and predictions.
package web

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/etastream/etastream/internal/config"
	"github.com/etastream/etastream/internal/monitor"
	"github.com/etastream/etastream/internal/report"
)

//go:embed page
var page embed.FS

// policy lets the page load nothing but the server's own files, and makes the
// browser refuse any attempt to parse a string as markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Server is a running HTTP server.
type Server struct {
	http   *http.Server
	addr   string
	done   chan struct{}
	polled atomic.Int64 // when a page last asked, in Unix nanoseconds
}

// Serve calls work with a monitor and a log that it watches. Meanwhile it serves
// them over HTTP, if the config asks for that.
func Serve(cfg *config.Config, name string, log *slog.Logger, work func(*monitor.Monitor, *slog.Logger) error) error {
	m := monitor.New(name)
	log = slog.New(m.Watch(log.Handler()))
	if cfg.HTTP.Listen == "" {
		return work(m, log)
	}
	server, err := Start(cfg, m, log)
	if err != nil {
		return err
	}
	defer server.Close()
	log.Info("serving", "url", "http://"+server.Addr())
	err = work(m, log)
	m.Stop(err)
	server.awaitPages()
	return err
}

// Start binds http.listen, whose port may be 0, and serves until Close.
func Start(cfg *config.Config, m *monitor.Monitor, log *slog.Logger) (*Server, error) {
	return start(cfg, m, log, defaultLimits)
}

func start(cfg *config.Config, m *monitor.Monitor, log *slog.Logger, l limits) (*Server, error) {
	handler, err := routes(cfg, m, l, log)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", cfg.HTTP.Listen)
	if err != nil {
		return nil, fmt.Errorf("http.listen: %w", err)
	}
	s := &Server{addr: listener.Addr().String(), done: make(chan struct{}), http: &http.Server{
		ReadTimeout:    l.time,
		WriteTimeout:   l.time + 20*time.Second,
		IdleTimeout:    2 * time.Minute,
		MaxHeaderBytes: 64 << 10,
		ErrorLog:       slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}}
	s.http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/status.json" {
			s.polled.Store(time.Now().UnixNano())
		}
		handler.ServeHTTP(w, r)
	})
	go func() {
		defer close(s.done)
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the HTTP server stopped", "error", err)
		}
	}()
	return s, nil
}

// awaitPages gives those that are open the time to ask once more, which they do every second.
func (s *Server) awaitPages() {
	const lately, again = 5 * time.Second, 2 * time.Second
	if time.Since(time.Unix(0, s.polled.Load())) < lately {
		time.Sleep(again)
	}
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

func routes(cfg *config.Config, m *monitor.Monitor, l limits, log *slog.Logger) (http.Handler, error) {
	mux, registry := http.NewServeMux(), newRegistry(m)
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.Handle("GET /healthz", health(m))
	mux.Handle("GET /livez", probe(func() string { return m.Status().Stuck }))
	mux.Handle("GET /readyz", probe(func() string { return unready(m, cfg.HTTP.Predict) }))
	mux.Handle("GET /status.json", statusHandler(m))
	mux.Handle("GET /{$}", pageFile("index.html", "text/html"))
	mux.Handle("GET /style.css", pageFile("style.css", "text/css"))
	mux.Handle("GET /icon.svg", pageFile("icon.svg", "image/svg+xml"))
	for _, script := range []string{"main.js", "chart.js", "format.js", "tables.js"} {
		mux.Handle("GET /"+script, pageFile(script, "text/javascript"))
	}
	if cfg.HTTP.Predict {
		token, err := cfg.HTTP.Token()
		if err != nil {
			return nil, err
		}
		mux.Handle("POST /predict", instrument(registry, newPredictHandler(m.Live, token, cfg.Spelling(), l, log)))
	} else {
		mux.HandleFunc("/predict", func(w http.ResponseWriter, _ *http.Request) {
			refuse(http.StatusNotFound, "predictions are off: set http.predict to true").write(w)
		})
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	}), nil
}

// pageFile is told the media type, since the system's own table can be wrong
// and browsers refuse a module of any other type.
func pageFile(name, mediaType string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", mediaType+"; charset=utf-8")
		http.ServeFileFS(w, r, page, "page/"+name)
	}
}

// health answers with "ok" or the problem, and then a line for each other trouble.
func health(m *monitor.Monitor) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		s := m.Status()
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		if s.Problem != "" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprintln(w, cmp.Or(s.Problem, "ok"))
		for _, t := range s.Troubles {
			if t.Text != s.Problem {
				fmt.Fprintln(w, report.Trouble(t))
			}
		}
	}
}

func probe(problem func() string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if cause := problem(); cause != "" {
			http.Error(w, cause, http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}

// unready leaves health aside: the last model goes on predicting while the
// broker is away, so a load balancer should keep sending requests.
func unready(m *monitor.Monitor, predicts bool) string {
	switch {
	case m.Status().Observed.IsZero():
		return "the job is starting"
	case predicts && m.Live.Served() == nil:
		return whyNoModel(m.Live)
	}
	return ""
}
