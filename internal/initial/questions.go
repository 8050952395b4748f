package initial

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/irsad/irsad/internal/config"
	"github.com/irsad/irsad/issuer"
)

// A Terminal is where questions are asked. With the zero value, every question fails and names the flags that answer it.
type Terminal struct {
	in  *bufio.Reader
	out io.Writer
}

// maxTyped ends the questions if the input is an endless device, such as /dev/zero.
const maxTyped = 64 << 10

// NewTerminal returns the zero Terminal unless in is a terminal, because a script's pipe may never answer.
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
	// flags are what the user can pass in place of an answer.
	flags string
	// defaultAnswer replaces an empty answer.
	defaultAnswer string
}

var (
	hostingQuestion = question{
		text: `STS fetches two public documents from the issuer's URL. Who hosts them?
  s3      an S3 bucket, which irsad creates
  serve   irsad itself, on port 443 of a public name of yours
  hosted  someone else
Choose`,
		flags:         "--bucket NAME, or --listen ADDRESS with --issuer-url URL, or --issuer-url URL alone",
		defaultAnswer: "s3",
	}
	settingQuestions = map[string]question{
		"bucket": {
			text: "The bucket's name goes into every token and trust policy, so give each cluster its own.\n" +
				"A name that ends in -ACCOUNT-REGION-an is in your account's own namespace, so no other account can ever take it.\nThe bucket's name",
			flags: "--bucket NAME",
		},
		"region":     {text: "The bucket's region, such as eu-west-1", flags: "--region REGION"},
		"listen":     {text: "The address to serve on", flags: "--listen ADDRESS", defaultAnswer: ":443"},
		"issuer-url": {text: "The issuer's public URL, such as https://oidc.example.com/prod", flags: "--issuer-url URL"},
	}
	settingsByHosting = map[string][]string{"s3": {"region", "bucket"}, "serve": {"listen", "issuer-url"}, "hosted": {"issuer-url"}}
)

// complete asks for the settings that are missing.
func (s Start) complete(ctx context.Context) (config.Config, error) {
	settings := s.Config
	missing, err := s.Terminal.askHosting(ctx, settings)
	if err != nil {
		return settings, err
	}
	if settings.Bucket != "" {
		missing = []string{"region"}
	}
	for _, name := range missing {
		settings, err = s.completeSetting(ctx, settings, name)
		if err != nil {
			return settings, err
		}
	}
	return settings, nil
}

func (s Start) completeSetting(ctx context.Context, settings config.Config, name string) (config.Config, error) {
	question := settingQuestions[name]
	switch {
	case name == "region" && settings.Region != "":
		return settings, nil
	case name == "region" && s.Region != "":
		// The region is part of the issuer URL, so it goes into the file and no longer follows the environment.
		return settings.With("region", s.Region)
	case name == "bucket":
		if account := s.AccountID(ctx, settings.Region); account != "" {
			question.defaultAnswer = "oidc-" + account + "-" + settings.Region + "-an"
		}
	}
	return s.Terminal.askSetting(ctx, settings, name, question)
}

// askHosting asks who hosts the documents, unless the settings say so, and returns the names of the settings to ask for next.
func (t Terminal) askHosting(ctx context.Context, settings config.Config) (missing []string, err error) {
	if settings.Bucket != "" || settings.IssuerURL != "" {
		return nil, nil
	}
	err = t.ask(ctx, hostingQuestion, func(answer string) error {
		missing = settingsByHosting[strings.ToLower(answer)]
		if missing == nil {
			return errors.New("answer s3, serve or hosted")
		}
		return nil
	})
	return missing, err
}

func (t Terminal) askSetting(ctx context.Context, settings config.Config, name string, question question) (config.Config, error) {
	err := t.ask(ctx, question, func(answer string) error {
		answered, err := settings.With(name, answer)
		if err == nil && name == "issuer-url" {
			_, err = issuer.New(answer, strings.TrimPrefix(settings.JWKSPath, "/"))
		}
		if err == nil {
			settings = answered
		}
		return err
	})
	return settings, err
}

// ask repeats the question until accept returns nil for an answer.
func (t Terminal) ask(ctx context.Context, question question, accept func(answer string) error) error {
	if t.in == nil {
		return errors.New("an answer is missing, and there is no terminal to ask on; pass " + question.flags)
	}
	prompt := question.text
	if question.defaultAnswer != "" {
		prompt += " [" + question.defaultAnswer + "]"
	}
	for {
		fmt.Fprintf(t.out, "%s: ", prompt)
		answer, err := t.readLine(ctx)
		if err != nil {
			fmt.Fprintln(t.out)
			return fmt.Errorf("no answer came (%w), so nothing is written; run this again, or pass %s", err, question.flags)
		}
		answer = cmp.Or(answer, question.defaultAnswer)
		if answer == "" {
			continue
		}
		err = accept(answer)
		if err == nil {
			return nil
		}
		fmt.Fprintln(t.out, err)
	}
}

// readLine reads in a goroutine, so that it can return at Ctrl-C, which does not interrupt a read.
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
	case typed := <-read:
		return typed.text, typed.err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}
