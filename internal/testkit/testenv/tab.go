package testenv

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// Tab is a page that stays open in Chromium, and is driven over the DevTools protocol.
// Its methods fail the test on any error, and so does an exception in the page.
type Tab struct {
	t       *testing.T
	in      *os.File
	out     *bufio.Reader
	pipe    *os.File // of out
	session string
	calls   int
}

// Params are those of a DevTools method.
type Params = map[string]any

// Open loads a page on a touch screen of some width, in a zone that is far from UTC.
func Open(t *testing.T, url string, width int) *Tab {
	t.Helper()
	cmd := exec.Command(chromium(t), append(headless(t), "--remote-debugging-pipe")...)
	commands, in, err := os.Pipe()
	tab := &Tab{t: t, in: in}
	tab.must(err)
	out, answers, err := os.Pipe()
	tab.must(err)
	tab.pipe, tab.out = out, bufio.NewReader(out)
	cmd.ExtraFiles = []*os.File{commands, answers}
	tab.must(cmd.Start())
	commands.Close()
	answers.Close()
	t.Cleanup(func() {
		in.Close() // at which it exits, and lets go of its folder
		_ = cmd.Wait()
		out.Close()
	})
	var made struct{ TargetID, SessionID string }
	tab.Call("Target.createTarget", Params{"url": "about:blank"}, &made)
	tab.Call("Target.attachToTarget", Params{"targetId": made.TargetID, "flatten": true}, &made)
	tab.session = made.SessionID
	tab.Call("Runtime.enable", nil, nil)
	tab.Call("Emulation.setDeviceMetricsOverride", Params{"width": width, "height": 1000, "deviceScaleFactor": 1, "mobile": false}, nil)
	tab.Call("Emulation.setTouchEmulationEnabled", Params{"enabled": true}, nil)
	tab.Call("Emulation.setTimezoneOverride", Params{"timezoneId": "Asia/Kathmandu"}, nil)
	tab.Call("Page.navigate", Params{"url": url}, nil)
	tab.Await(`location.protocol != "about:" && document.readyState == "complete"`)
	return tab
}

func (tab *Tab) must(err error) {
	tab.t.Helper()
	if err != nil {
		tab.t.Fatal(err)
	}
}

// Call takes nil for a result that is not needed.
func (tab *Tab) Call(method string, params Params, result any) {
	tab.t.Helper()
	tab.calls++
	request, err := json.Marshal(struct {
		ID      int    `json:"id"`
		Method  string `json:"method"`
		Params  Params `json:"params,omitempty"`
		Session string `json:"sessionId,omitempty"`
	}{tab.calls, method, params, tab.session})
	tab.must(err)
	_, err = tab.in.Write(append(request, 0))
	tab.must(err)
	tab.must(tab.pipe.SetReadDeadline(time.Now().Add(2 * time.Minute)))
	for {
		data, err := tab.out.ReadBytes(0)
		tab.must(err)
		answer := struct {
			ID     int
			Method string
			Error  any
			Result any
		}{Result: result}
		tab.must(json.Unmarshal(data[:len(data)-1], &answer))
		if answer.Error != nil || answer.Method == "Runtime.exceptionThrown" {
			tab.t.Fatalf("%s: %s", method, data)
		}
		if answer.ID == tab.calls {
			return
		}
	}
}

// Eval returns the value of some JavaScript.
func (tab *Tab) Eval(script string) any {
	tab.t.Helper()
	var got struct {
		Result           struct{ Value any }
		ExceptionDetails any
	}
	tab.Call("Runtime.evaluate", Params{"expression": script, "returnByValue": true}, &got)
	if got.ExceptionDetails != nil {
		tab.t.Fatalf("%s: %v", script, got.ExceptionDetails)
	}
	return got.Result.Value
}

// Await waits for some JavaScript to be true.
func (tab *Tab) Await(script string) {
	tab.t.Helper()
	for end := time.Now().Add(90 * time.Second); tab.Eval(script) != true; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(end) {
			tab.t.Fatalf("%s stays false on this page:\n%.3000v", script, tab.Eval("document.body.innerText"))
		}
	}
}

// AwaitText waits for an element to have some text.
func (tab *Tab) AwaitText(selector, text string) {
	tab.t.Helper()
	both, err := json.Marshal([]string{selector, text})
	tab.must(err)
	tab.Await("((selector, text) => document.querySelector(selector)?.innerText.includes(text))(..." + string(both) + ")")
}

// Tap touches the middle of an element.
func (tab *Tab) Tap(selector string) {
	tab.t.Helper()
	point := tab.Eval(`{
		const element = document.querySelector("` + selector + `");
		element.scrollIntoView({ block: "center" });
		const box = element.getBoundingClientRect();
		({ x: box.x + box.width / 2, y: box.y + box.height / 2 })
	}`)
	tab.Call("Input.dispatchTouchEvent", Params{"type": "touchStart", "touchPoints": []any{point}}, nil)
	tab.Call("Input.dispatchTouchEvent", Params{"type": "touchEnd", "touchPoints": []any{}}, nil)
}

// WantNoSpill checks that the page is no wider than the screen, and no table wider than its card.
func (tab *Tab) WantNoSpill() {
	tab.t.Helper()
	const spilled = `[...document.querySelectorAll("html, section, section > *")]
		.filter((e) => e.scrollWidth > e.clientWidth + 1 && (e.matches("html") || e.querySelector("table")))
		.map((e) => e.id || e.innerText.slice(0, 40)).join()`
	if got := tab.Eval(spilled); got != "" {
		tab.t.Errorf("these spill: %v", got)
	}
	tab.screenshot()
}

func (tab *Tab) screenshot() {
	if *screenshots == "" {
		return
	}
	var picture struct{ Data []byte }
	tab.Call("Page.captureScreenshot", Params{"captureBeyondViewport": true}, &picture)
	tab.must(os.WriteFile(filepath.Join(*screenshots, filepath.Base(tab.t.Name())+".png"), picture.Data, 0o600))
}
