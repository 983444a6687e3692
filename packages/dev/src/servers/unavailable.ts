/** A server's programs are missing and could not be installed. The message gives the command that would install them. */
export class ServerUnavailable extends Error {
  override name = 'ServerUnavailable';
}
