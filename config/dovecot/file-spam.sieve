# At delivery. It teaches nothing: the filter must not learn from its own verdicts.
require ["fileinto", "mailbox"];

if header :is "X-Stream-NB-Flag" "YES" {
  fileinto :create "Junk";
  stop;
}
