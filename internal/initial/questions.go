package initial

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/issuer"
)

// A Terminal is where questions are asked. The zero value is none.
type Terminal struct {
	in  *bufio.Reader
	out io.Writer
}

// maxTyped ends the questions for a device that is no person, such as /dev/zero.
const maxTyped = 64 << 10

// NewTerminal returns none unless in is one: a script's pipe may never answer.
func NewTerminal(in *os.File, out io.Writer) Terminal {
	file, err := in.Stat()
	null, _ := os.Stat(os.DevNull)
	if err != nil || file.Mode()&os.ModeCharDevice == 0 || os.SameFile(file, null) {
		return Terminal{}
	}
	return Terminal{bufio.NewReader(io.LimitReader(in, maxTyped)), out}
}

type question struct {
	text string
	// instead is what answers it with no terminal.
	instead string
	// fallback is taken for an empty answer.
	fallback string
}

var (
	hostingQuestion = question{
		text: `STS fetches two public documents from the issuer's URL. Who hosts them?
  s3      an S3 bucket, which irsad creates
  serve   irsad itself, on port 443 of a public name of yours
  hosted  someone else
Choose`,
		instead: "--bucket NAME, or --listen ADDRESS with --issuer-url URL, or --issuer-url URL alone", fallback: "s3",
	}
	settingQuestions = map[string]question{
		"bucket":     {text: "The bucket's name, which goes into every token and trust policy", instead: "--bucket NAME"},
		"region":     {text: "The bucket's region, such as eu-west-1", instead: "--region REGION"},
		"listen":     {text: "The address to serve on", instead: "--listen ADDRESS", fallback: ":443"},
		"issuer-url": {text: "The issuer's public URL, such as https://oidc.example.com/prod", instead: "--issuer-url URL"},
	}
	settingsByHosting = map[string][]string{"s3": {"bucket"}, "serve": {"listen", "issuer-url"}, "hosted": {"issuer-url"}}
)

// complete asks what c lacks. region is the AWS SDK's, if it has one.
func (t Terminal) complete(ctx context.Context, c config.Config, region string) (_ config.Config, err error) {
	var missing []string
	if !namesHosting(c) {
		err = t.ask(ctx, hostingQuestion, func(answer string) error {
			if missing = settingsByHosting[strings.ToLower(answer)]; missing == nil {
				return errors.New("answer s3, serve or hosted")
			}
			return nil
		})
	}
	for _, name := range missing {
		if err == nil {
			c, err = t.askSetting(ctx, c, name)
		}
	}
	switch {
	case err != nil || c.Bucket == "" || c.Region != "":
		return c, err
	case region != "": // it is part of the issuer, so it must not follow the environment
		return c.Answered("region", region)
	}
	return t.askSetting(ctx, c, "region")
}

func namesHosting(c config.Config) bool { return c.Bucket != "" || c.IssuerURL != "" }

func (t Terminal) askSetting(ctx context.Context, c config.Config, name string) (config.Config, error) {
	err := t.ask(ctx, settingQuestions[name], func(answer string) error {
		answered, err := c.Answered(name, answer)
		if err == nil && name == "issuer-url" {
			_, err = issuer.New(answer, strings.TrimPrefix(c.JWKSPath, "/"))
		}
		if err == nil {
			c = answered
		}
		return err
	})
	return c, err
}

// ask repeats the question until take accepts an answer.
func (t Terminal) ask(ctx context.Context, q question, take func(string) error) error {
	if t.in == nil {
		return errors.New("an answer is missing, and there is no terminal to ask on; pass " + q.instead)
	}
	if q.fallback != "" {
		q.text += " [" + q.fallback + "]"
	}
	for {
		fmt.Fprintf(t.out, "%s: ", q.text)
		answer, err := t.readLine(ctx)
		if err != nil {
			fmt.Fprintln(t.out)
			return fmt.Errorf("no answer came (%w), so nothing is written; run this again, or pass %s", err, q.instead)
		}
		if answer == "" {
			answer = q.fallback
		}
		if answer == "" {
			continue
		}
		if err = take(answer); err == nil {
			return nil
		}
		fmt.Fprintln(t.out, err)
	}
}

// readLine lets Ctrl-C through, which does not interrupt a read.
func (t Terminal) readLine(ctx context.Context) (string, error) {
	type line struct {
		text string
		err  error
	}
	read := make(chan line, 1)
	go func() {
		text, err := t.in.ReadString('\n')
		read <- line{strings.TrimSpace(text), err}
	}()
	select {
	case l := <-read:
		return l.text, l.err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}
