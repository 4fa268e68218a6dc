//go:build linux

package e2e

import (
	"net"
	"os"
	"testing"

	"github.com/ferry/ferry/internal/testkit"
)

func TestTicketsAsPeoplePasteThem(t *testing.T) {
	source := tree(t, files{"f": "x"})
	ticket := serve(t, source)
	pull(t, " \t"+ticket+"\r\n", t.TempDir()).succeeds("1 file ")
	pull(t, ticket[:40]+"\n  "+ticket[40:], t.TempDir()).succeeds("1 file ")
	pull(t, `"`+ticket+`"`, t.TempDir()).succeeds("1 file ")
	command(t, "pull", t.TempDir()).with("FERRY_TICKET=" + ticket + "\n").succeeds("1 file ")
	pull(t, ticket, t.TempDir()).with("FERRY_TICKET=overruled").succeeds("1 file ")
}

func TestAWrongTicketMakesNoFolder(t *testing.T) {
	ticket, destination := serve(t, t.TempDir()), t.TempDir()+"/new"
	pull(t, "nonsense", destination).fails("ticket")
	pull(t, ticket[:len(ticket)-8], destination).fails("ticket")
	pull(t, "", destination).fails("needs a ticket")
	pull(t, newAgent(t).Ticket(), destination).fails("serves no folder")
	command(t, "pull", destination).fails("FERRY_TICKET")
	command(t, "pull", ticket).with("FERRY_TICKET=" + ticket).fails("needs a ticket and a folder")
	if _, err := os.Stat(destination); err == nil {
		t.Error("the folder was made")
	}
}

func TestATicketIsNotTakenForTheFolder(t *testing.T) {
	forgetful := command(t, "pull", newAgent(t).Ticket()).with("FERRY_TICKET=" + serve(t, t.TempDir()))
	forgetful.Dir = t.TempDir()
	forgetful.fails("needs a ticket and a folder")
	holdsOnly(t, forgetful.Dir)
}

func TestASharedSecretAndAnAddress(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	address := listener.Addr().String()
	secrets := tree(t, files{"right": "open sesame\n"})
	command(t, "serve", "--listen", address, secrets).fails("address already in use")
	testkit.Must(t, listener.Close())

	ticket := command(t, "serve", "--secret-file", secrets+"/right", secrets).with("FERRY_LISTEN="+address, "FERRY_SECRET=overruled").ticket()
	pull(t, ticket, t.TempDir()).with("FERRY_SECRET=open sesame").succeeds()
	pull(t, address, t.TempDir()).with("FERRY_SECRET=open sesame").succeeds()
	pull(t, ticket, t.TempDir()).with("FERRY_SECRET=wrong").fails("secret")
	pull(t, ticket, t.TempDir()).fails("secret")
}

func TestMistakesGiveOneLine(t *testing.T) {
	dir := tree(t, files{"blank": "\n"})
	command(t, "serv").fails("unknown command")
	command(t, "serve").fails("ferry serve DIR")
	command(t, "serve", "--lisen", dir).fails("unknown flag")
	command(t, "serve", dir+"/missing\n").fails(`missing\n`, "no such file")
	command(t, "serve", dir+"/blank").fails("not a folder")
	command(t, "serve", "--transports", "pigeon", dir).fails("pigeon")
	command(t, "serve", "--secret-file", dir+"/blank", dir).fails("is empty")
	command(t, "serve", "--secret-file", dir+"/missing", dir).fails("no such file")
	command(t, "serve", "--secret-file", "/dev/zero", dir).fails("longer than")
}
